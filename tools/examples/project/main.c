#include <stdio.h>

#include "lines.h"
#include "words.h"

int main(void) {
  long lines = 0;
  long words = 0;
  for (int previous = ' ', letter = getchar(); letter != EOF;
       previous = letter, letter = getchar()) {
    lines += ends_line(letter);
    words += starts_word(previous, letter);
  }
  printf("%ld lines, %ld words\n", lines, words);
  return 0;
}
