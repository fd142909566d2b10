//! What every exported library shares.
