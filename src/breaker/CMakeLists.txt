eddy_component(breaker USES base)
