/* The two OpenGL types that CUDA's interop headers use, so that reading them needs no graphics package. */
#pragma once
typedef unsigned int GLenum;
typedef unsigned int GLuint;
