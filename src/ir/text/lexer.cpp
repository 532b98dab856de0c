#include "ir/text/lexer.h"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "ir/error.h"
#include "ir/limits.h"
#include "ir/text/syntax.h"

namespace thalweg::text {
namespace {

constexpr std::array<std::string_view, 9> long_symbols{"==", "!=", "<=", ">=", "<<", ">>", "//", "..", "->"};
constexpr std::string_view short_symbols = "()[]{},:;=+-*/%&|^~<>@";

}  // namespace

bool Token::is_name() const {
    return kind == TokenKind::QuotedName || (kind == TokenKind::Word && !is_reserved(text));
}

Lexer::Lexer(std::string_view source, Name file) : source_(source), file_(file) {
    if (source.size() > limits::file_bytes) {
        fail_scanning(fmt::format("the text is larger than {} MiB", limits::file_bytes >> 20));
    }
    if (source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff")) {
        fail_scanning("the text is in UTF-16; save it as UTF-8");
    }
    if (source.starts_with("\xef\xbb\xbf")) position_ = 3;
    current_ = scan();
    next_ = scan();
}

Token Lexer::take() {
    previous_line_ = current_.line;
    return std::exchange(current_, std::exchange(next_, scan()));
}

bool Lexer::accept(std::string_view spelling) {
    if (!current_.is(spelling)) return false;
    take();
    return true;
}

bool Lexer::accept_on_line(std::string_view spelling) {
    return current_.line == previous_line_ && accept(spelling);
}

void Lexer::expect(std::string_view spelling) {
    if (!accept(spelling)) fail_expected(fmt::format("'{}'", spelling));
}

Name Lexer::name() {
    if (current_.kind == TokenKind::Word && !current_.is_name()) {
        fail_expected("a name (a reserved word needs `backquotes`)");
    }
    if (!current_.is_name()) fail_expected("a name");
    return Name(take().text);
}

std::string Lexer::string() {
    if (current_.kind != TokenKind::String) fail_expected("a string");
    return take().text;
}

uint64_t Lexer::natural() {
    if (current_.kind != TokenKind::Integer) fail_expected("an integer");
    const std::string text = take().text;
    const bool hexadecimal = text.starts_with("0x");
    const char* end = text.data() + text.size();
    uint64_t value = 0;
    const auto read = std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
    if (read.ec != std::errc() || read.ptr != end) fail(fmt::format("{:.40} is not a 64-bit integer", text));
    return value;
}

int64_t Lexer::integer(int64_t low, int64_t high) {
    const bool negative = accept("-");
    const __int128 size = natural();
    const __int128 value = negative ? -size : size;
    if (value < low || value > high) fail(fmt::format("expected an integer from {} to {}", low, high));
    return static_cast<int64_t>(value);
}

void Lexer::fail(const std::string& message) const {
    throw UserError(message, {file_, previous_line_});
}

void Lexer::fail_expected(std::string_view wanted) const {
    const bool ended = current_.kind == TokenKind::End;
    const std::string found = ended ? "the end of the text" : fmt::format("'{:.40}'", current_.text);
    throw UserError(fmt::format("expected {}, but found {}", wanted, found),
                    {file_, ended ? previous_line_ : current_.line});
}

void Lexer::fail_scanning(const std::string& message) const {
    throw UserError(message, {file_, line_});
}

char Lexer::at(size_t ahead) const {
    return position_ + ahead < source_.size() ? source_[position_ + ahead] : '\0';
}

void Lexer::skip_blanks() {
    for (bool comment = false; position_ < source_.size(); position_++) {
        const char letter = at(0);
        const bool line_ends = letter == '\n' || (letter == '\r' && at(1) != '\n');
        if (line_ends) line_++;
        comment = (comment || letter == '#') && !line_ends;
        if (!comment && !line_ends && letter != ' ' && letter != '\t' && letter != '\r') return;
    }
}

TokenKind Lexer::skip_number() {
    const bool hexadecimal = at(1) == 'x';
    TokenKind kind = TokenKind::Integer;
    // Stray letters stay in the token, so that "2x" is one bad number.
    while (is_word_letter(at(0)) || (at(0) == '.' && at(1) != '.')) {
        const bool exponent = !hexadecimal && (at(0) == 'e' || at(0) == 'E');
        if (exponent || at(0) == '.') kind = TokenKind::Real;
        position_ += exponent && (at(1) == '+' || at(1) == '-') ? 2 : 1;
    }
    return kind;
}

char Lexer::scan_escape() {
    const char letter = at(0);
    position_++;
    if (letter == 'n') return '\n';
    if (letter == '\\' || letter == '"' || letter == '`') return letter;
    const std::array<char, 2> pair{at(0), at(1)};
    unsigned char code = 0;
    if (letter != 'x' || std::from_chars(pair.data(), pair.data() + 2, code, 16).ptr != pair.data() + 2) {
        fail_scanning(R"(unknown escape; the escapes are \n, \\, \", \` and \x with two digits)");
    }
    position_ += 2;
    return static_cast<char>(code);
}

std::string Lexer::scan_quoted() {
    const char quote = source_[position_++];
    std::string text;
    while (at(0) != quote) {
        if (position_ >= source_.size() || at(0) == '\n') fail_scanning(fmt::format("no closing {}", quote));
        const char letter = source_[position_++];
        text += letter == '\\' ? scan_escape() : letter;
    }
    position_++;
    return text;
}

Token Lexer::scan() {
    skip_blanks();
    if (position_ >= source_.size()) return {TokenKind::End, "", line_};
    const char first = at(0);
    if (first == '"') return {TokenKind::String, scan_quoted(), line_};
    if (first == '`') return {TokenKind::QuotedName, scan_quoted(), line_};
    const size_t start = position_;
    TokenKind kind = TokenKind::Symbol;
    if (is_digit(first)) {
        kind = skip_number();
    } else if (is_word_letter(first) || first == '$') {
        kind = first == '$' ? TokenKind::Abbreviation : TokenKind::Word;
        position_++;
        while (is_word_letter(at(0))) position_++;
    } else if (std::ranges::find(long_symbols, source_.substr(start, 2)) != long_symbols.end()) {
        position_ += 2;
    } else if (short_symbols.find(first) != std::string_view::npos) {
        position_++;
    } else if (first > ' ' && first <= '~') {
        fail_scanning(fmt::format("unexpected '{}'", first));
    } else {
        fail_scanning(
            fmt::format("unexpected byte 0x{:02x}; only names in `backquotes`, strings and comments "
                        "may go beyond ASCII",
                        static_cast<unsigned char>(first)));
    }
    return {kind, std::string(source_.substr(start, position_ - start)), line_};
}

}  // namespace thalweg::text
