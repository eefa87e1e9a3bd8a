// The back end for a device. Its kernels run on the host, and only queue work: launches of bodies,
// products and convolutions. Their tensors, scratch and table are addresses on the device.
#ifndef FRL_BACKEND_DEVICE_DEVICE_H
#define FRL_BACKEND_DEVICE_DEVICE_H

#include "backend/backend.h"

extern const frl_backend frl_device_backend;

#endif
