#pragma once

int starts_word(int previous, int letter);
