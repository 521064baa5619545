#include "lines.h"

int ends_line(int letter) { return letter == '\n'; }
