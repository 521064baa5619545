// The library that is built from library/, for the keeper to write out.
#include <stddef.h>

const unsigned char kRingfenceTemplateLibrary[] = {
#include "template_library.inc"
};
const size_t kRingfenceTemplateLibrarySize = sizeof kRingfenceTemplateLibrary;
