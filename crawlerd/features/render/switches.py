"""The switches on Chromium's command line."""

UNATTENDED = (
    "--headless", "--no-startup-window", "--no-first-run", "--no-default-browser-check", "--password-store=basic",
    "--disable-search-engine-choice-screen", "--disable-infobars", "--disable-hang-monitor", "--mute-audio",
    # The browser does no work of its own, and runs none of its maker's experiments.
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-breakpad",
    "--disable-extensions", "--disable-component-extensions-with-background-pages", "--disable-default-apps",
    "--disable-field-trial-config", "--metrics-recording-only",
    # A page runs at full speed, as on a desktop with a mouse.
    "--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding", "--hide-scrollbars",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    # A container's /dev/shm is often too small.
    "--disable-dev-shm-usage",
)  # fmt: skip

# Interception does not see WebSockets, WebTransport, WebRTC, preconnects or Chromium's own traffic. With these
# switches all of that must go through a proxy whose name does not resolve, and no other name or address does either.
NO_NETWORK = (
    "--proxy-server=http://no-network.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--no-pings",
)
# Chromium reads one such list only.
_FEATURES_OFF = (
    # Each new window would load these parts of the browser's own interface, which cost as much as a page.
    "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI", "InitialWebUI",
    "WebUIReloadButton", "SpareRendererForSitePerProcess", "LensOverlay", "AimEnabled",
    # With these, each page of a window would get a new frame and a new compositor.
    "RenderDocument", "BackForwardCache", "ProactivelySwapBrowsingInstance",
    # These would change a page's URL, or try to reach the network.
    "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "MediaRouter", "OptimizationHints", "PreconnectToSearch",
    "NetworkTimeServiceQuerying", "WebRtcHideLocalIpsWithMdns",
    # Closing a window and interception depend on these being off.
    "DestroyProfileOnBrowserClose", "AvoidUnnecessaryBeforeUnloadCheckSync", "PaintHolding",
    "AvoidCorsURLLoaderRestartOnRedirect",
)  # fmt: skip
FRUGAL = (
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-crash-reporter",
    f"--disable-features={','.join(_FEATURES_OFF)}",
)
