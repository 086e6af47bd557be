from textweave.cli.app import main

main()
