#pragma once

/// Marks what Tenon's libraries export; everything else in them is hidden.
#define TENON_API __attribute__((visibility("default")))
