; A crane that restacks containers on a few bays.
(define (domain yard)
  (:requirements :strips :typing :negative-preconditions)
  (:types container bay - support)
  (:predicates (on ?c - container ?s - support) (covered ?s - support) (lifted ?c - container) (busy))

  (:action lift
    :parameters (?c - container ?s - support)
    :precondition (and (on ?c ?s) (not (covered ?c)) (not (busy)))
    :effect (and (lifted ?c) (busy) (covered ?c) (not (on ?c ?s)) (not (covered ?s))))

  (:action lower
    :parameters (?c - container ?s - support)
    :precondition (and (lifted ?c) (not (covered ?s)))
    :effect (and (on ?c ?s) (covered ?s) (not (lifted ?c)) (not (busy)) (not (covered ?c)))))
