#include "words.h"

#include <ctype.h>

int starts_word(int previous, int letter) { return isspace(previous) && !isspace(letter); }
