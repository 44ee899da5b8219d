eddy_component(stream USES base loop work net task PACKAGES zlib libcrypto libxcrypt)
