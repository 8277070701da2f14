"""Model-compiled lists of taxa by habitat. Genus names have their broad sense, before recent splits."""

TYPICAL_VAGINAL_TAXA = frozenset(
    {"Lactobacillus", "Gardnerella", "Fannyhessea", "Sneathia", "Lachnocurva", "Amygdalobacter"}
    | {"Mageeibacillus", "Mobiluncus", "Aerococcus", "Ureaplasma", "Metamycoplasma", "Anaerococcus"}
    | {"Peptoniphilus", "Finegoldia"}
)
"""Taxa whose abundance is evidence of a vaginal sample."""

OTHER_VAGINAL_TAXA = frozenset(
    {"Prevotella", "Atopobium", "Megasphaera", "Dialister", "Veillonella", "Parvimonas", "Gemella"}
    | {"Mycoplasma", "Porphyromonas", "Streptococcus", "Enterococcus", "Staphylococcus", "Bifidobacterium"}
    | {"Alloscardovia", "Enterobacterales", "Pasteurella", "Dermabacter", "Haemophilus", "Fusobacterium"}
    | {"Peptostreptococcus", "Peptococcus", "Peptoniphilaceae", "Aerococcaceae", "Actinomycetaceae"}
    | {"Corynebacterium", "Brevibacterium", "Lawsonella", "Campylobacter", "Eggerthella", "Berryella"}
    | {"DNF00809", "Adlercreutzia", "Olsenella", "Shuttleworthia", "Moryella", "Howardella"}
    | {"Fastidiosipila", "Saccharofermentans", "Clostridium", "Bulleidia", "Solobacterium", "Criibacterium"}
    | {"Nanoperiomorbus", "Chlamydia", "Propionimicrobium", "Negativicoccus", "Leptotrichia", "Oligella"}
    | {"Pseudoglutamicibacter", "Sodaliphilus"}
)
"""Taxa that occur in the vagina, but are not evidence for or against a vaginal sample."""

VAGINAL_LACTOBACILLI = frozenset(
    f"Lactobacillus {epithet}" for epithet in ("crispatus", "iners", "gasseri", "jensenii")
)

NON_VAGINAL_SPECIES = frozenset(
    {"Segatella copri", "Prevotella stercorea", "Prevotella histicola", "Prevotella pallens"}
    | {"Gemella haemolysans", "Streptococcus parasanguinis"}
)
"""Gut and oral species of genera that also occur in the vagina."""

GUT_TAXA = frozenset({"Eubacteriales", "Bacteroidales", "Erysipelotrichales", "Akkermansia"})
"""Groups whose non-vaginal members are evidence of a gut sample."""

NON_VAGINAL_FAMILIES = frozenset({"Muribaculaceae"})
"""Gut families whose unresolved reads are non-vaginal, although one rare genus occurs in the vagina."""

REAGENT_TAXA = frozenset(
    {"Alphaproteobacteria", "Burkholderiaceae", "Comamonadaceae", "Oxalobacteraceae", "Achromobacter"}
    | {"Acidovorax", "Cupriavidus", "Delftia", "Pandoraea", "Pelomonas", "Ralstonia", "Burkholderia"}
    | {"Pseudomonas", "Acinetobacter", "Psychrobacter", "Enhydrobacter", "Halomonas", "Shewanella"}
    | {"Stenotrophomonas", "Xanthomonas", "Flavobacterium", "Chryseobacterium", "Chitinophagaceae"}
    | {"Pedobacter", "Cutibacterium", "Propionibacterium", "Micrococcus", "Kocuria", "Rhodococcus"}
    | {"Microbacterium", "Arthrobacter", "Bacillus", "Geobacillus", "Paenibacillus", "Deinococcus"}
    | {"Bosea", "Blastomonas", "Undibacterium", "Curvibacter", "Paraburkholderia", "Hydrotalea"}
    | {"Sediminibacterium"}
)
"""Water, soil and skin taxa that contaminate extraction kits and PCR reagents."""
