from sepnet._cli.main import main

main()
