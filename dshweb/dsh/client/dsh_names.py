"""The names in DSH's own file formats. Only here does this domain name a vendor, and only because those files do."""

PATCH_FILE = "cordis.patch.yml"
SETTINGS_FILE = "settings.yaml"
CREDENTIALS_FILE = ".credentials.yaml"
ENV_FILE = ".env"
TOKEN_VARIABLE = "DSHWEB_TOKEN"  # the variable that DSH takes the member's dshweb token from
MCP_CLIENT_PACKAGE = "@deepseek-ai/dsh-mcp-client"
PRESET_PACKAGE = "@deepseek-ai/dsh-agent-preset"
FETCH_PROVIDERS = {"youcom"}  # the other vendors fetch pages in dshweb, but not as plugins of DSH

# Every DSH has this stock search, which runs on the same key as the member's model.
STOCK_SEARCH_ROW = "web-search-deepseek"
STOCK_SEARCH_PROVIDER = "deepseek-official"
MODEL_KEY = "DEEPSEEK_API_KEY"

# Tavily's add-on for DSH keeps its switches and its rotation strategy outside the patch.
ADDON_SEARCH_ROW = "web-search-tavily"
ADDON_SEARCH_SWITCH = "TAVILY_SEARCH_ENABLED"  # search is on while this variable is set, whatever its value
ADDON_TOOLS_ROW = "dsh-tavily"
ADDON_TOOLS_SECTION = "tavily-search"  # what settings.yaml calls that row
ADDON_TOOLS_FILE_PATTERN = "tavily-(tool|toggle)"  # the JSON file that switches the tools on
ADDON_KEY = "TAVILY_API_KEY"
ADDON_STRATEGY_FILE = "tavily-manager.json"
