#pragma once

int ends_line(int letter);
