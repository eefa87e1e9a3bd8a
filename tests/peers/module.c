// The library is linked whole into this module, for binding.py to load.
#include <ferrule/ferrule.h>
