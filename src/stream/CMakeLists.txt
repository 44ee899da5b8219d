eddy_component(stream USES base loop work task PACKAGES zlib libcrypto libxcrypt)
