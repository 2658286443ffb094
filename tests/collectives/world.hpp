// Every rank runs every case, in the same order.
#pragma once

#include "support/catch.hpp"
#include "tenon/collectives.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {

/// Of all ranks, on this one's item of the variable DEVICES. It checks each call.
Communicator make_world(CommunicatorOptions options = {.check = true});

}  // namespace tenon::test
