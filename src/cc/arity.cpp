#include "cc/arity.h"

#include <string>

namespace thalweg::c {
namespace {

// In each list, every name has a space on both sides.
constexpr std::string_view clang_with_one =
    " -A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -U -V -Xanalyzer -Xassembler -Xclang -Xclangas "
    "-Xcuda-fatbinary -Xcuda-ptxas -Xlinker -Xmicrosoft-visualc-tools-root "
    "-Xmicrosoft-visualc-tools-version -Xmicrosoft-windows-sdk-root -Xmicrosoft-windows-sdk-version "
    "-Xmicrosoft-windows-sys-root -Xopenmp-target -Xpreprocessor -Zlinker-input -alias_list "
    "-allowable_client -arch -arch_only -b -bundle_loader -ccc-gcc-name -ccc-install-dir -client_name "
    "-compatibility_version -current_version -cxx-isystem -darwin-target-variant "
    "-darwin-target-variant-triple -dependency-dot -dependency-file -dsym-dir -dumpdir -dylib_file "
    "-dylinker_install_name -e -exported_symbols_list -fdebug-compilation-dir "
    "-fexperimental-openacc-macro-override -filelist -fmodule-implementation-of -fmodules-user-build-path "
    "-fnew-alignment -force_load -framework -ftrapv-handler -gen-cdb-fragment-path -hlsl-entry "
    "-iapinotes-modules -idirafter -iframework -iframeworkwithsysroot -imacros -image_base -imultilib "
    "-include -include-pch -init -install_name -interface-stub-version= -iprefix -iquote -isysroot -isystem "
    "-isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -lazy_framework "
    "-lazy_library -meabi -mllvm -mmlir -module-dependency-dir -mthread-model -multiply_defined "
    "-multiply_defined_unused -o -object-file-name -pagezero_size -read_only_relocs -reexport_framework "
    "-reexport_library -resource-dir -rpath -seg1addr -seg_addr_table -seg_addr_table_filename "
    "-segs_read_only_addr -segs_read_write_addr -serialize-diagnostics -specs -stdlib++-isystem "
    "-sub_library -sub_umbrella -target -u -umbrella -undefined -unexported_symbols_list -validator-version "
    "-vfsoverlay -weak_framework -weak_library -weak_reference_mismatches -working-directory -x -z "
    "--CLASSPATH --analyzer-output --assert --bootclasspath --classpath --config --define-macro "
    "--dyld-prefix --encoding --extdirs --for-linker --force-link --imacros --include --include-directory "
    "--include-directory-after --include-prefix --include-with-prefix --include-with-prefix-after "
    "--include-with-prefix-before --language --library-directory --mhwdiv --no-system-header-prefix "
    "--output --output-class-directory --param --prefix --print-file-name --print-prog-name --resource "
    "--rtlib --serialize-diagnostics --specs --std --stdlib --sysroot --system-header-prefix "
    "--undefine-macro --vfsoverlay ";
constexpr std::string_view clang_with_two = " -sectobjectsymbols -segaddr ";
constexpr std::string_view clang_with_three = " -sectalign -sectcreate -sectorder -segcreate -segprot ";

// lld takes most of them after one dash or two.
constexpr std::string_view lld_with_one =
    " Map Tbss Tdata Ttext android-memtag-mode auxiliary call-graph-ordering-file compress-sections "
    "default-script defsym dependency-file dynamic-linker dynamic-list entry error-handling-script "
    "error-limit exclude-libs export-dynamic-symbol export-dynamic-symbol-list filter fini format "
    "hash-style image-base in-implib init irpgo-profile just-symbols keep-unique library library-path "
    "load-pass-plugin lto-known-safe-vtables mllvm opt-remarks-filename opt-remarks-format "
    "opt-remarks-hotness-threshold opt-remarks-passes orphan-handling out-implib output plugin plugin-opt "
    "print-symbol-order remap-inputs reproduce retain-symbols-file rpath rpath-link script section-start "
    "shuffle-sections soname sort-section split-stack-adjust-size symbol-ordering-file sysroot target2 "
    "thinlto-cache-policy thinlto-distributor-arg thinlto-remote-compiler-arg "
    "thinlto-remote-compiler-prepend-arg threads time-trace-granularity trace-symbol undefined "
    "undefined-glob unresolved-symbols version-script warn-backrefs-exclude why-live wrap F G L O R T b dT "
    "e f h l m o u y z ";

bool is_listed(std::string_view name, std::string_view list) {
    return name.find(' ') == std::string_view::npos &&
           list.find(' ' + std::string(name) + ' ') != std::string_view::npos;
}

}  // namespace

int clang_arity(std::string_view flag) {
    if (!flag.starts_with('-')) return 0;
    for (const char* family : {"-Xarch_", "-Xoffload-linker", "-Xopenmp-target="}) {
        if (flag.starts_with(family)) return 1;
    }
    if (is_listed(flag, clang_with_three)) return 3;
    if (is_listed(flag, clang_with_two)) return 2;
    return is_listed(flag, clang_with_one) ? 1 : 0;
}

int lld_arity(std::string_view flag) {
    return flag.starts_with('-') && is_listed(flag.substr(flag.starts_with("--") ? 2 : 1), lld_with_one) ? 1
                                                                                                         : 0;
}

}  // namespace thalweg::c
