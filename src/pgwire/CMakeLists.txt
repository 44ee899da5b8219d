eddy_component(pgwire USES base PACKAGES libcrypto libidn)
