// Lists of words as one text, quoted as in Clang's response files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace thalweg::c {

using Words = std::vector<std::string>;

// White space parts words, unless it is quoted or follows a backslash. Empty words are dropped.
Words split_words(std::string_view text);
std::string join_words(const Words& words);

}  // namespace thalweg::c
