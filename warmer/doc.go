// Package warmer decides how many runners a pool keeps warm and how many it may
// admit. It does no I/O and reads no clock, so the controller and the simulator
// run the same code.
//
// A [Policy] gives the warm target: minIdle, a schedule in its place, or the
// adaptive estimate above either. The estimate rests on three steps:
//
//  1. A job's depth is its rank among the jobs of the last start time. Every
//     job makes the pool start a replacement, so a job finds a runner waiting
//     exactly when the warm target is at least its depth (depth.go).
//  2. The nth warm runner is therefore worth the rate at which jobs of depth n
//     are about to arrive, which is forecast every minute (forecast.go).
//  3. Idle time is least when the pool holds every runner worth more than one
//     fixed bar, at all hours alike. The bar is the worth that the wanted share
//     of past jobs had been forecast to reach (calibrate.go).
package warmer
