from crawlerd.cli.main import main

main()
