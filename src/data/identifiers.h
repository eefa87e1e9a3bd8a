// Columns of identifiers, such as users and items. Each becomes an index from 1, and one that is
// missing or not known becomes 0. Training hides a few of the known ones, so that 0 is learnt too.
#ifndef FRL_DATA_IDENTIFIERS_H
#define FRL_DATA_IDENTIFIERS_H

#include "data/feed.h"

// Adds to `to` the identifiers that only `from` has, so that both can number one table's rows.
ferrule_status frl_identifiers_join(frl_column *to, const ferrule_context *context,
                                    const frl_column *from);

// Turns some of the indices of a batch into 0: of each identifier, fewer than one row an epoch. So
// the rarest, which those yet unseen are most like, have the most say in what 0 stands for.
void frl_identifiers_hide(const frl_feed *feed, int64_t port, const frl_tensor *indices,
                          const int64_t *rows, int64_t count);

#endif
