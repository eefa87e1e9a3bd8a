// Dates and times as people write them: 5/3/2024, 05.03.24 14:30, Mar 5, 2024, 2:30 PM or 18.00.00.
#ifndef FRL_IO_TABLE_DATES_H
#define FRL_IO_TABLE_DATES_H

#include "base/fields.h"
#include "data/cell.h"

// The ways to read three numbers. Each is a bit.
typedef enum {
    FRL_DAY_FIRST = 1,
    FRL_MONTH_FIRST = 2,
    FRL_YEAR_FIRST = 4,
    FRL_HOUR_FIRST = 8,
    FRL_ANY_ORDER = 15,
} frl_date_order;

extern const frl_choice frl_date_orders[];

typedef struct {
    char chars[64];
} frl_respelling;

// The orders in which a cell is a date or a time. A cell that means the same in all has them all.
unsigned frl_date_readings(const frl_cell *cell);

// Respells a cell for frl_date_parse, if it can be read in that order.
bool frl_date_respell(frl_respelling *out, const frl_cell *cell, frl_date_order order);

#endif
