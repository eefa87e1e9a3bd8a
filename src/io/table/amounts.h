// Numbers as people write them: with a decimal point or comma, thousands set apart, a sign for a
// currency or for per cent, and brackets for a debt.
#ifndef FRL_IO_TABLE_AMOUNTS_H
#define FRL_IO_TABLE_AMOUNTS_H

#include "io/table/dates.h"

enum { FRL_PERCENT = 1 };

// Respells a cell for frl_cell_parse, if it is a number when `decimal` is the decimal mark. `sign`
// gets FRL_PERCENT, another number for each currency, or 0.
bool frl_amount_respell(frl_respelling *out, int *sign, const frl_cell *cell, char decimal);

#endif
