eddy_component(base PACKAGES libxxhash)
