-- Student's t for a two-sided 95% interval.
-- grain: number of degrees of freedom, up to 1,000
-- kind: view
select
    df, -- Degrees of freedom.
    coalesce(
        [12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157, 2.228139][df],
        -- The Cornish-Fisher expansion, good to five digits from here on.
        1.959964 + 2.372271 / df + 2.822499 / df ^ 2 + 2.555850 / df ^ 3 + 1.589534 / df ^ 4
    ) as t, -- Half the interval's width, in standard errors.
from generate_series(1, 1000) as degrees (df)
