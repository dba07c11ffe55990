from ctxhealth_cli.main import main

main()
