eddy_component(httpclient USES base breaker http metrics loop net task trace PACKAGES libcurl)
