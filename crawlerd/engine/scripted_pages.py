"""Wires rendering to the parse workers and to the operations, which know nothing of browsers."""

from crawlerd.features.render import advice

# By name, since only a worker may load the HTML parser that the hook needs.
PAGE_HOOK = "crawlerd.features.render.reading:RenderingHook"
ADVICE = advice.ADVICE
BOTTLENECKS = advice.BOTTLENECKS
