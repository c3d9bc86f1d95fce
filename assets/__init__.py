"""Style sheet, icon and scripts of the dashboard."""
