eddy_component(http USES base cache json metrics net stream task trace PACKAGES libcrypto)
