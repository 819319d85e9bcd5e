"""Text for other programs and for people: shell set-up, modulefiles, scripts, pages, plots."""
