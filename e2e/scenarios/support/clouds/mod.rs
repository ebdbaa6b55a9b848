//! Stand-ins for the clouds, GitHub and Rancher.
