//go:build !linux

package control

func giveWay() {}
