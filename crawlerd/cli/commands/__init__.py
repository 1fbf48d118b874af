"""The commands. Importing a module registers those that it defines."""
