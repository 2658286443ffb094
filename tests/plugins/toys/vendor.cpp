// A library that is no plugin: a vendor's driver, say.
extern "C" __attribute__((visibility("default"))) int vendor_version() { return 1; }
