eddy_component(pg USES base json pgwire pgpool net task stream trace)
