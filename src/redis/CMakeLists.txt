eddy_component(redis USES base breaker loop net task stream cache http PACKAGES hiredis)
