// The keys under which JSON stores each record of the IR, for the writer and the reader alike.
#pragma once

#include <array>
#include <string_view>

#include "ir/program.h"

namespace thalweg::json {

constexpr std::string_view format = "thalweg";
constexpr int version = 1;

// In the order of StmtContent.
constexpr std::array<std::string_view, std::variant_size_v<StmtContent>> statement_kinds{
    "tasklet",  "let",  "declare", "view", "hold",    "release", "loop", "while",  "branch",
    "sequence", "exit", "check",   "call", "library", "fork",    "send", "receive"};

// Calls `fields(key, member, key, member, ...)` on a record, const or not.
template <class Record, class Fields>
void describe(Record& r, const Fields& fields) {
    using T = std::remove_const_t<Record>;
    if constexpr (std::is_same_v<T, Location>) {
        fields("file", r.file, "line", r.line);
    } else if constexpr (std::is_same_v<T, Container>) {
        fields("name", r.name, "type", r.type, "space", r.space, "shape", r.shape, "strides", r.strides);
    } else if constexpr (std::is_same_v<T, Combiner>) {
        fields("name", r.name, "left", r.left, "right", r.right, "result", r.result, "identity", r.identity,
               "commutes", r.commutes, "regroups", r.regroups, "pairwise", r.pairwise);
    } else if constexpr (std::is_same_v<T, Tasklet>) {
        fields("targets", r.targets, "values", r.values, "combiner", r.combiner);
    } else if constexpr (std::is_same_v<T, Let>) {
        fields("variable", r.variable, "value", r.value);
    } else if constexpr (std::is_same_v<T, Declare> || std::is_same_v<T, Release>) {
        fields("container", r.container);
    } else if constexpr (std::is_same_v<T, View>) {
        fields("container", r.container, "root", r.root, "offset", r.offset);
    } else if constexpr (std::is_same_v<T, Hold>) {
        fields("slot", r.slot, "source", r.source);
    } else if constexpr (std::is_same_v<T, Loop>) {
        fields("level", r.level, "index", r.index, "begin", r.begin, "end", r.end, "step", r.step, "body",
               r.body);
    } else if constexpr (std::is_same_v<T, While>) {
        fields("condition", r.condition, "body", r.body);
    } else if constexpr (std::is_same_v<T, Branch>) {
        fields("condition", r.condition, "disjoint", r.disjoint, "then", r.then, "otherwise", r.otherwise);
    } else if constexpr (std::is_same_v<T, std::pair<Name, Name>>) {
        fields("first", r.first, "second", r.second);
    } else if constexpr (std::is_same_v<T, Sequence>) {
        fields("body", r.body);
    } else if constexpr (std::is_same_v<T, Exit>) {
        fields("leaves", r.label);
    } else if constexpr (std::is_same_v<T, Check>) {
        fields("condition", r.condition, "error", r.error, "message", r.message, "details", r.details);
    } else if constexpr (std::is_same_v<T, Call>) {
        fields("function", r.function, "arguments", r.arguments, "containers", r.containers, "results",
               r.results);
    } else if constexpr (std::is_same_v<T, Library>) {
        fields("node", r.node, "arguments", r.arguments, "containers", r.containers);
    } else if constexpr (std::is_same_v<T, Channel>) {
        fields("name", r.name, "type", r.type, "capacity", r.capacity);
    } else if constexpr (std::is_same_v<T, Fork>) {
        fields("channels", r.channels, "processes", r.processes);
    } else if constexpr (std::is_same_v<T, Send>) {
        fields("channel", r.channel, "value", r.value);
    } else if constexpr (std::is_same_v<T, Receive>) {
        fields("channel", r.channel, "token", r.token, "received", r.received);
    } else if constexpr (std::is_same_v<T, ArrayParameter>) {
        fields("container", r.container, "writable", r.writable, "alias_group", r.alias_group);
    } else {
        static_assert(std::is_same_v<T, Function>);
        fields("name", r.name, "location", r.location, "fastmath", r.fastmath, "scalars", r.scalars, "arrays",
               r.arrays, "results", r.results, "guards", r.guards, "body", r.body, "exactmath", r.exactmath);
    }
}

// Whether the key is that of a flag which is stored only when it is set.
constexpr bool is_optional(std::string_view key) {
    return key == "exactmath";
}

// Turns a function of one key and member into the `fields` of describe().
template <class Field>
struct EachField {
    Field field;

    template <class Member, class... Rest>
    void operator()(const char* key, Member& member, Rest&... rest) const {
        field(key, member);
        if constexpr (sizeof...(rest) > 0) (*this)(rest...);
    }
};
template <class Field>
EachField(Field) -> EachField<Field>;

}  // namespace thalweg::json
