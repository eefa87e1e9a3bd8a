# libferrule-io: data files in, and predictions out.
