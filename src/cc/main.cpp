#include "cc/commands.h"

int main(int count, char** words) {
    return thalweg::c::run_as(THALWEG_TOOL, count, words);
}
