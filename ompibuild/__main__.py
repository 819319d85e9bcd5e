from ompibuild.cli.main import main

raise SystemExit(main())
