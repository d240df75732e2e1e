"""Pure: from settings to a blueprint of each tool."""
