module work

go 1.20
