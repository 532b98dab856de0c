// Splits the text form into tokens, and offers the small steps that the parsers are written in.
#pragma once

#include <string>
#include <string_view>

#include "ir/name.h"

namespace thalweg::text {

enum class TokenKind : uint8_t { End, Word, QuotedName, String, Integer, Real, Abbreviation, Symbol };

struct Token {
    TokenKind kind = TokenKind::End;
    std::string text;  // without quotes and escapes
    int line = 1;

    // Whether it is this keyword or symbol.
    bool is(std::string_view spelling) const {
        return (kind == TokenKind::Word || kind == TokenKind::Symbol) && text == spelling;
    }
    bool is_name() const;
};

class Lexer {
public:
    Lexer(std::string_view source, Name file);

    const Token& peek() const { return current_; }
    const Token& peek_second() const { return next_; }
    Token take();
    bool accept(std::string_view spelling);
    // Like accept(), for an optional word that could as well start the next line's statement.
    bool accept_on_line(std::string_view spelling);
    void expect(std::string_view spelling);

    Name name();
    std::string string();
    uint64_t natural();
    int64_t integer(int64_t low, int64_t high);

    // Reads `item` until no comma follows.
    template <class Item>
    void list(const Item& item) {
        item();
        while (accept(",")) item();
    }
    // Reads a list that may be empty, and then `closer`.
    template <class Item>
    void list_until(std::string_view closer, const Item& item) {
        if (!peek().is(closer)) list(item);
        expect(closer);
    }

    Location location() const { return {file_, current_.line}; }
    // An error in what was just read.
    [[noreturn]] void fail(const std::string& message) const;
    [[noreturn]] void fail_expected(std::string_view wanted) const;

private:
    Token scan();
    void skip_blanks();
    TokenKind skip_number();
    std::string scan_quoted();
    char scan_escape();
    char at(size_t ahead) const;
    [[noreturn]] void fail_scanning(const std::string& message) const;

    std::string_view source_;
    Name file_;
    size_t position_ = 0;
    int line_ = 1;
    int previous_line_ = 1;
    Token current_;
    Token next_;
};

}  // namespace thalweg::text
