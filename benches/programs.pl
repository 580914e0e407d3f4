% Programs that mma and SWI-Prolog both read, for peers.py. Each goal gives one number.

% Takeuchi's function: calls, cuts and arithmetic.
tak(X, Y, Z, A) :- X =< Y, !, A = Z.
tak(X, Y, Z, A) :-
    X1 is X - 1, tak(X1, Y, Z, P), Y1 is Y - 1, tak(Y1, Z, X, Q), Z1 is Z - 1, tak(Z1, X, Y, R), tak(P, Q, R, A).
takeuchi(A) :- tak(28, 18, 9, A).

% Quicksort: lists, and shallow choices.
scatter(0, _, []) :- !.
scatter(N, Seed, [Seed|Xs]) :- Next is (Seed * 75 + 74) mod 65537, M is N - 1, scatter(M, Next, Xs).
split([], _, [], []).
split([X|Xs], Pivot, [X|Low], High) :- X < Pivot, !, split(Xs, Pivot, Low, High).
split([X|Xs], Pivot, Low, [X|High]) :- split(Xs, Pivot, Low, High).
quick([], Rest, Rest).
quick([X|Xs], Sorted, Rest) :- split(Xs, X, Low, High), quick(Low, Sorted, [X|More]), quick(High, More, Rest).
sorting(Sum) :-
    findall(Least, (between(1, 400, Seed), scatter(1500, Seed, Xs), quick(Xs, [Least|_], [])), All),
    sum_list(All, Sum).

% Symbolic derivatives: building and matching compounds.
derive(x, 1).
derive(n(_), 0).
derive(U + V, DU + DV) :- derive(U, DU), derive(V, DV).
derive(U * V, DU * V + U * DV) :- derive(U, DU), derive(V, DV).
grow(0, x) :- !.
grow(N, (E + n(N)) * E) :- M is N - 1, grow(M, E).
derivatives(Count) :- grow(9, E), findall(x, (between(1, 3000, _), derive(E, _)), All), length(All, Count).

% Derangements: deep backtracking.
take([X|Xs], X, Xs).
take([X|Xs], Y, [X|Ys]) :- take(Xs, Y, Ys).
derange([], _).
derange([X|Xs], Place) :- take([X|Xs], Y, Rest), Y =\= Place, Next is Place + 1, derange(Rest, Next).
derangements(Count) :- numlist(1, 10, Xs), findall(x, derange(Xs, 1), All), length(All, Count).
