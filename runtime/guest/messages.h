// Messages for the user of a C program, which must not disturb its own streams.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <initializer_list>

namespace thalweg::runtime {

inline void say(std::initializer_list<const char*> parts) {
    for (const char* text : parts) syscall(SYS_write, STDERR_FILENO, text, std::strlen(text));
}

}  // namespace thalweg::runtime
