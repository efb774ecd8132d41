from cosboost.cli.main import main

main()
