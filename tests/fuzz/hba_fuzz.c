/* An HBA file, a file of name maps and a file of names. A refusal says where the fault is. */
#include "fuzz.h"

#include "login/hba.h"

static void match_clients(const struct hba *hba, const struct ident *ident)
{
    static const char *const hosts[] = {"127.0.0.1", "10.1.2.3", "::1", "::ffff:10.1.2.3", "/run"};
    for (size_t i = 0; i < 4 * EDDY__COUNT(hosts); i++) {
        eddy__address address;
        REQUIRE(eddy__address_parse(hosts[i / 4], 1, &address) == EDDY_OK);
        struct hba_client client = {&address, i & 1, i & 2, "shop", "ann"};
        const struct method *method = hba_match(hba, &client);
        if (method == NULL)
            continue;
        REQUIRE(method->map == NULL || ident_has_map(ident, method->map));
        REQUIRE(method->kind != METHOD_LDAP || method->directory != NULL);
        ident_allows(ident, method->map, "root", "ann");
    }
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    struct ident ident = {0};
    struct hba hba = {0};
    fuzz_set_files(input);
    if (ident_load(&ident, arena, "1") == EDDY_OK && hba_load(&hba, arena, "0", &ident) == EDDY_OK)
        match_clients(&hba, &ident);
    else
        REQUIRE(eddy_last_error()[1] == ':');
}
