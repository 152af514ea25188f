"""Every name and message that crosses Temporal. `core.stored` has the rules for changing one."""
