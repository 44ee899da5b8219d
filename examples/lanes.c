/* Blocking and heavy work, away from the loop. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status count_primes(void *result)
{
    for (int candidate = 2; candidate < 10000; candidate++) {
        int divisor = 2;
        while (candidate % divisor != 0)
            divisor++;
        *(int *)result += divisor == candidate;
    }
    return EDDY_OK;
}

static eddy_status work(void *arg)
{
    (void)arg;
    int primes = 0;
    EDDY_TRY(eddy_lane_run(eddy_lane_cpu(), count_primes, &primes));
    printf("%d primes\n", primes);

    char hash[EDDY_PASSWORD_HASH_SIZE];
    bool matches;
    EDDY_TRY(eddy_password_hash(EDDY_LITERAL("correct horse"), 0, hash));
    EDDY_TRY(eddy_password_verify(EDDY_LITERAL("correct horse"), eddy_slice_of(hash), &matches));
    printf("%.7s %s\n", hash, matches ? "matches" : "does not match");
    return EDDY_OK;
}

int main(void)
{
    return eddy_main(work, NULL);
}
