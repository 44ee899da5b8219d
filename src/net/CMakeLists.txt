eddy_component(net USES loop PACKAGES openssl libcares)
