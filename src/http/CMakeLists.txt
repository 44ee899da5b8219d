eddy_component(http USES base cache json metrics net stream task PACKAGES libcrypto)
