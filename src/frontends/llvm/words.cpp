#include "frontends/llvm/words.h"

#include <utility>

namespace thalweg::c {
namespace {

bool is_space(char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

bool is_quote(char letter) {
    return letter == '"' || letter == '\'';
}

}  // namespace

Words split_words(std::string_view text) {
    Words words;
    std::string word;
    char open_quote = 0;
    for (size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        if (letter == '\\' && at + 1 < text.size()) {
            word += text[++at];
        } else if (open_quote != 0 ? letter == open_quote : is_quote(letter)) {
            open_quote = open_quote != 0 ? '\0' : letter;
        } else if (open_quote != 0 || !is_space(letter)) {
            word += letter;
        } else if (!word.empty()) {
            words.push_back(std::exchange(word, {}));
        }
    }
    if (!word.empty()) words.push_back(word);
    return words;
}

std::string join_words(const Words& words) {
    std::string text;
    for (const std::string& word : words) {
        if (!text.empty()) text += ' ';
        for (const char letter : word) {
            if (is_space(letter) || is_quote(letter) || letter == '\\') text += '\\';
            text += letter;
        }
    }
    return text;
}

}  // namespace thalweg::c
